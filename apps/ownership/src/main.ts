import { runApp } from '@belay/controller';
import { startOwnership } from './start';

await runApp('ownership', startOwnership);
