import { catalog } from './catalog';
import { crash } from './crash';
import { install } from './install';
import { keep } from './keep';
import { rename } from './rename';
import { replace } from './replace';
import type { Scene } from './scene';
import { uninstall } from './uninstall';
import { upgrade } from './upgrade';

export const SCENES: Scene[] = [install, upgrade, crash, keep, rename, replace, uninstall, catalog];
