import { stringify } from 'yaml';

/** kubectl reads YAML 1.1, where a bare `yes` is not text, so such words are quoted. */
export const toYaml = (value: unknown): string =>
  stringify(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 }).slice(0, -1);
