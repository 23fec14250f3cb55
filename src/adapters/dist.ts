import { fileURLToPath } from 'node:url';

/** The path of another built program. All of them sit in one folder. */
export const distFile = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
