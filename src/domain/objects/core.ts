// The parts of Kubernetes's own kinds that Regatta reads or writes. Fields not named here pass through unchanged.
import type { DraftMeta, KubeObject, StringMap } from './meta.ts';

export interface Address {
  readonly type: string;
  readonly address: string;
}

export interface Node extends KubeObject {
  readonly spec?: {
    readonly unschedulable?: boolean;
    readonly taints?: readonly { readonly key: string; readonly effect?: string }[];
  };
  readonly status?: { readonly addresses?: readonly Address[]; readonly [field: string]: unknown };
}

export interface Namespace extends KubeObject {
  readonly status?: { readonly phase?: 'Active' | 'Terminating' };
}

export interface Secret extends KubeObject {
  readonly type?: string;
  /** Values are base64. */
  readonly data?: StringMap;
}

export interface ConfigMap extends KubeObject {
  readonly data?: StringMap;
  /** Values are base64. */
  readonly binaryData?: StringMap;
}

export interface Event extends KubeObject {
  readonly involvedObject: {
    readonly apiVersion?: string;
    readonly kind?: string;
    readonly namespace?: string;
    readonly name?: string;
    readonly uid?: string;
  };
  readonly type?: string;
  readonly reason?: string;
  readonly message?: string;
  readonly source?: { readonly component?: string };
  readonly reportingComponent?: string;
  readonly count?: number;
  readonly firstTimestamp?: string | null;
  readonly lastTimestamp?: string | null;
}

/** Names a ConfigMap or a Secret. */
export interface SourceRef {
  readonly name?: string;
  readonly optional?: boolean;
}

export interface ResourceFieldRef {
  readonly resource: string;
  readonly containerName?: string;
  readonly divisor?: string | number;
}

export interface DownwardRef {
  readonly fieldRef?: { readonly fieldPath: string };
  readonly resourceFieldRef?: ResourceFieldRef;
}

export interface EnvVar {
  readonly name: string;
  readonly value?: string;
  readonly valueFrom?: DownwardRef & {
    readonly configMapKeyRef?: SourceRef & { readonly key: string };
    readonly secretKeyRef?: SourceRef & { readonly key: string };
    readonly [source: string]: unknown;
  };
}

interface EnvFrom {
  readonly prefix?: string;
  readonly configMapRef?: SourceRef;
  readonly secretRef?: SourceRef;
}

interface FileItem {
  readonly path: string;
  readonly mode?: number;
}

interface KeysAsFiles extends SourceRef {
  readonly items?: readonly (FileItem & { readonly key: string })[];
}

export interface Projection {
  readonly configMap?: KeysAsFiles;
  readonly secret?: KeysAsFiles;
  readonly downwardAPI?: { readonly items?: readonly (FileItem & DownwardRef)[] };
}

type WithMode<Source> = Source & { readonly defaultMode?: number };

export interface Volume {
  readonly name: string;
  readonly configMap?: WithMode<KeysAsFiles>;
  readonly secret?: WithMode<KeysAsFiles & { readonly secretName?: string }>;
  readonly downwardAPI?: WithMode<Projection['downwardAPI']>;
  readonly projected?: WithMode<{ readonly sources?: readonly Projection[] }>;
  readonly persistentVolumeClaim?: { readonly claimName: string; readonly readOnly?: boolean };
  readonly hostPath?: { readonly path: string; readonly type?: string };
  readonly emptyDir?: { readonly medium?: string; readonly sizeLimit?: string | number };
  readonly [source: string]: unknown;
}

export interface VolumeMount {
  readonly name: string;
  readonly mountPath: string;
  readonly readOnly?: boolean;
  readonly subPath?: string;
  readonly subPathExpr?: string;
}

type Quantities = Readonly<Record<string, string | number>>;

interface RunAs {
  readonly runAsUser?: number;
  readonly runAsGroup?: number;
  readonly runAsNonRoot?: boolean;
}

export interface Container {
  readonly name: string;
  readonly image?: string;
  readonly command?: readonly string[];
  readonly args?: readonly string[];
  readonly env?: readonly EnvVar[];
  readonly envFrom?: readonly EnvFrom[];
  readonly workingDir?: string;
  readonly ports?: readonly object[];
  readonly volumeMounts?: readonly VolumeMount[];
  readonly restartPolicy?: string;
  readonly resources?: { readonly limits?: Quantities; readonly requests?: Quantities };
  readonly securityContext?: RunAs;
  readonly [field: string]: unknown;
}

export interface PodSpec {
  readonly containers: readonly Container[];
  readonly initContainers?: readonly Container[];
  readonly volumes?: readonly Volume[];
  readonly affinity?: {
    readonly nodeAffinity?: { readonly preferredDuringSchedulingIgnoredDuringExecution?: readonly object[] };
    readonly podAffinity?: { readonly preferredDuringSchedulingIgnoredDuringExecution?: readonly object[] };
  };
  readonly restartPolicy?: string;
  readonly terminationGracePeriodSeconds?: number;
  readonly securityContext?: RunAs;
  readonly [field: string]: unknown;
}

export interface PodTemplate {
  readonly metadata?: DraftMeta;
  readonly spec: PodSpec;
}
