import type { DemoStep } from '../demo';
import { catalog } from './catalog';
import { crash } from './crash';
import { install } from './install';
import { keep } from './keep';
import { rename } from './rename';
import { replace } from './replace';
import { uninstall } from './uninstall';
import { upgrade } from './upgrade';

export const STEPS: DemoStep[] = [install, upgrade, crash, keep, rename, replace, uninstall, catalog];
