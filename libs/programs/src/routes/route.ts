import type { Recipe } from '../catalog';
import type { Host } from '../host';

/** One way to get programs. A route lives while the cache is locked, so it may keep indexes in the scratch folder. */
export interface Route {
  source: string;
  /** Undefined if this route does not carry the program. Otherwise a step that fills `folder` and returns the file. */
  offer(recipe: Recipe): ((folder: string) => Promise<string>) | undefined;
}

export interface RouteContext extends Host {
  scratch: string;
  mirror: string | undefined;
  onProgress: (line: string) => void;
}
