import type { Stage } from '../stage';

/** Scenes play in order, each on what the one before has left. */
export interface Scene {
  title: string;
  play(stage: Stage): Promise<void>;
}
