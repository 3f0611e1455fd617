import { runApp } from '@belay/controller';
import { startPlunger } from './start';

await runApp('plunger', startPlunger);
