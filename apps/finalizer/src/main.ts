import { runApp } from '@belay/controller';
import { startFinalizer } from './start';

await runApp('finalizer', startFinalizer);
