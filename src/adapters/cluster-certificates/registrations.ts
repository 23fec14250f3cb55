// The objects that tell the API server which certificate the extensions Pods have.
import { ignoringAbsence } from '../../domain/errors.ts';
import { defineKind } from '../../domain/objects/kind.ts';
import type { KubeObject } from '../../domain/objects/meta.ts';
import type { Store } from '../../ports/store.ts';

interface Target {
  readonly caBundle?: string;
}

interface Registration extends KubeObject {
  readonly spec?: Target;
  readonly webhooks?: readonly { readonly clientConfig: Target }[];
}

const registration = (group: string, kind: string, name: string) => ({
  kind: defineKind<Registration>(group, kind, { namespaced: false }),
  name,
});

export const REGISTRATIONS = [
  registration('admissionregistration.k8s.io', 'MutatingWebhookConfiguration', 'agones-mutation-webhook'),
  registration('admissionregistration.k8s.io', 'ValidatingWebhookConfiguration', 'agones-validation-webhook'),
  registration('apiregistration.k8s.io', 'APIService', 'v1.allocation.agones.dev'),
];

/** Stores what `change` makes of the bundle, in PEM. */
export async function changeBundle(
  store: Store,
  { kind, name }: (typeof REGISTRATIONS)[number],
  change: (bundle: string) => string,
): Promise<void> {
  const object = await store.get(kind, { name }).catch(ignoringAbsence);
  if (!object) return;
  const { spec, webhooks } = object;
  const before = atob((spec ?? webhooks?.[0]?.clientConfig)?.caBundle ?? '');
  const bundle = change(before);
  if (bundle === before) return;
  const caBundle = btoa(bundle);
  await store.update(kind, {
    ...object,
    spec: spec && { ...spec, caBundle },
    webhooks: webhooks?.map((webhook) => ({ ...webhook, clientConfig: { ...webhook.clientConfig, caBundle } })),
  });
}
