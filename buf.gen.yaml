# `npx buf generate` rewrites src/gen/proto from proto/.
version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-es
    out: src/gen/proto
    opt: [target=ts, import_extension=ts]
