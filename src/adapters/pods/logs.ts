import type { IncomingMessage } from 'node:http';
import type { ObjectRef } from '../../domain/objects/meta.ts';
import { PODS } from '../../domain/pod/pod.ts';
import type { LastOutput, LogQuery } from '../../ports/game-logs.ts';
import type { KubeClient } from '../kubernetes/client.ts';
import { objectPath } from '../kubernetes/paths.ts';

interface PodLogQuery extends LogQuery {
  readonly container?: string;
  readonly limitBytes?: number;
}

export const openPodLog = (
  client: KubeClient,
  pod: ObjectRef,
  query: PodLogQuery,
  signal?: AbortSignal,
): Promise<IncomingMessage> =>
  client.stream({ path: objectPath(PODS, pod, 'log'), query: { ...query }, accept: '*/*', signal });

const KEPT_LINES = 100;
const KEPT_BYTES = 16 * 1024;
/** A kubelet cuts off the end, which matters most. So this is room for every line at the 16 KiB that one may have. */
const MAX_READ_BYTES = 2 * 1024 * 1024;

export const lastOutputOfPods =
  (client: KubeClient): LastOutput =>
  async ({ metadata, spec }, signal) => {
    const query = { container: spec.container, tailLines: KEPT_LINES, limitBytes: MAX_READ_BYTES };
    let end = Buffer.alloc(0);
    for await (const chunk of await openPodLog(client, metadata, query, signal)) {
      end = Buffer.concat([end, chunk]).subarray(-KEPT_BYTES);
    }
    return end.toString();
  };
