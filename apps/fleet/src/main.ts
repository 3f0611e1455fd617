import { runApp } from '@belay/controller';
import { startFleet } from './start';

await runApp('fleet', startFleet);
