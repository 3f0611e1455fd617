import type { Recipe } from '../catalog';
import type { Host } from '../host';

/** One way to get programs. It lives for one turn at the cache, so it may keep indexes in its scratch folder. */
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
