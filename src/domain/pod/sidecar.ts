import type { GameServer } from '../gameserver/schema.ts';
import type { Container, EnvVar } from '../objects/core.ts';
import { SIDECAR_NODE_FLAGS } from '../objects/well-known.ts';
import { SIDECAR_NAME } from './pod.ts';

/** The installation's choices for every sidecar. */
export interface SidecarSettings {
  /** Its entrypoint is Node.js. */
  readonly image: string;
  readonly alwaysPull?: boolean;
  readonly resources?: Container['resources'];
  /** Replaces the default, which meets the `restricted` Pod Security level. */
  readonly securityContext?: Container['securityContext'];
  /** Added to the sidecar's variables. */
  readonly env?: readonly EnvVar[];
}

/** Where the sidecar answers the kubelet's probes. */
export const PROBE_PORT = 8080;

const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: 1000,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

const fromField = (name: string, fieldPath: string): EnvVar => ({ name, valueFrom: { fieldRef: { fieldPath } } });

export function toSidecar({ metadata, spec }: GameServer, settings: SidecarSettings): Container {
  return {
    name: SIDECAR_NAME,
    image: settings.image,
    imagePullPolicy: settings.alwaysPull ? 'Always' : undefined,
    restartPolicy: 'Always',
    args: [
      ...SIDECAR_NODE_FLAGS,
      '/app/dist/pod-sidecar.cjs',
      `--grpc-port=${spec.sdkServer?.grpcPort}`,
      `--http-port=${spec.sdkServer?.httpPort}`,
    ],
    env: [
      { name: 'GAMESERVER_NAME', value: metadata.name },
      fromField('POD_NAMESPACE', 'metadata.namespace'),
      fromField('POD_IPS', 'status.podIPs'),
      { name: 'LOG_LEVEL', value: spec.sdkServer?.logLevel },
      ...(settings.env ?? []),
    ],
    livenessProbe: {
      httpGet: { path: '/healthz', port: PROBE_PORT },
      initialDelaySeconds: 3,
      periodSeconds: 3,
      // SDKs never reopen their health stream, so restarting a sidecar that is only short of CPU would end the match.
      timeoutSeconds: 3,
      failureThreshold: 10,
    },
    resources: settings.resources ?? { requests: { cpu: '30m' } },
    securityContext: settings.securityContext ?? RESTRICTED,
  };
}
