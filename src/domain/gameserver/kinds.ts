import { defineKind } from '../objects/kind.ts';
import type { GameServer } from './schema.ts';

export const GAME_SERVERS = defineKind<GameServer>('agones.dev', 'GameServer', { shortNames: ['gs'] });
