// Watches a GameServer with libwebsockets, and prints each version on a line. It adds the headers that the Agones
// plugin for Unreal adds, although the library has already sent a key and a version of its own.
#include <libwebsockets.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int is_over;

static int add_header(struct lws *socket, const char *name, const char *value, unsigned char **at, unsigned char *end) {
  return lws_add_http_header_by_name(socket, (const unsigned char *)name, (const unsigned char *)value,
                                     (int)strlen(value), at, end);
}

static int on_event(struct lws *socket, enum lws_callback_reasons reason, void *user, void *data, size_t length) {
  switch (reason) {
  case LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER: {
    unsigned char **at = data, *end = *at + length;
    return add_header(socket, "Sec-WebSocket-Key:", "mJ3dPq0RS0a7b1XcVn5kZw", at, end) ||
           add_header(socket, "Sec-WebSocket-Version:", "13", at, end) ||
           add_header(socket, "User-Agent:", "X-UnrealEngine-Agent", at, end);
  }
  case LWS_CALLBACK_CLIENT_RECEIVE:
    fwrite(data, 1, length, stdout);
    if (lws_is_final_fragment(socket) && !lws_remaining_packet_payload(socket)) putchar('\n');
    return fflush(stdout);
  case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
    printf("{\"error\": \"%s\"}\n", data ? (char *)data : "");
    is_over = 1;
    return 0;
  case LWS_CALLBACK_CLIENT_CLOSED:
    is_over = 1;
    return 0;
  default:
    return 0;
  }
}

int main(int count, char **arguments) {
  const struct lws_protocols protocols[] = {{.name = "", .callback = on_event}, {0}};
  const struct lws_context_creation_info setup = {.port = CONTEXT_PORT_NO_LISTEN, .protocols = protocols};
  lws_set_log_level(0, NULL);
  struct lws_context *context = lws_create_context(&setup);
  const struct lws_client_connect_info call = {
      .context = context, .address = "127.0.0.1", .host = "127.0.0.1", .origin = "127.0.0.1",
      .port = atoi(arguments[1]), .path = "/watch/gameserver"};
  if (!lws_client_connect_via_info(&call)) return 1;
  while (!is_over && lws_service(context, 0) >= 0) continue;
  return 1;
}
