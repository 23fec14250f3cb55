import { defineKind } from '../objects/kind.ts';
import type { FleetRevision, GameServerFailure, GameServerLog, MatchEvent } from './schema.ts';

export const REVISIONS = defineKind<FleetRevision>('regatta.dev', 'FleetRevision');
export const FAILURES = defineKind<GameServerFailure>('regatta.dev', 'GameServerFailure', { shortNames: ['gsf'] });
export const LOGS = defineKind<GameServerLog>('regatta.dev', 'GameServerLog');
export const MATCH_EVENTS = defineKind<MatchEvent>('regatta.dev', 'MatchEvent', { namespaced: false });
