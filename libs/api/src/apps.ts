/** Every controller of Belay. Each is bundled as `<apps folder>/<name>/main.mjs`. */
export const APP_NAMES = [
  'ownership',
  'deployer',
  'finalizer',
  'plunger',
  'metadata-guard',
  'catalog',
  'fleet',
  'notifications',
] as const;
export type AppName = (typeof APP_NAMES)[number];
