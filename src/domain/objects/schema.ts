// Pieces that several resource schemas share.
import * as z from 'zod';
import type { DraftMeta } from './meta.ts';

export const int32 = z.int32().min(0);

/** Larger numbers are refused, because JavaScript would round them. */
export const int64 = z.int().min(0);

export const intOrPercent = z.union([z.int32(), z.string()]);

export const stringMap = z.record(z.string(), z.string());

export const timestamp = z.iso.datetime({ offset: true });

export const templateMeta: z.ZodType<DraftMeta> = z.looseObject({
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
});

export const scheduling = z.enum(['Packed', 'Distributed']);
export type Scheduling = z.infer<typeof scheduling>;

export const priority = z.strictObject({
  type: z.enum(['Counter', 'List']),
  key: z.string(),
  order: z.enum(['Ascending', 'Descending']).default('Ascending'),
});
export type Priority = Readonly<z.infer<typeof priority>>;

export const marks = z.strictObject({ labels: stringMap.optional(), annotations: stringMap.optional() });
