type Write = (fields: object, message: string) => void;

/** The part of pino's logger that Regatta uses. Users' text goes in `fields`; an error goes in `fields.err`. */
export interface Log {
  readonly debug: Write;
  readonly info: Write;
  readonly warn: Write;
  readonly error: Write;
}
