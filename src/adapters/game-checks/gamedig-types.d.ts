declare module 'gamedig' {
  export const GameDig: {
    query(options: object): Promise<{ numplayers: unknown; maxplayers: unknown; players: unknown[]; bots: unknown[] }>;
  };
  export const protocols: { readonly quake2: { readonly prototype: object } };
}
