import { runApp } from '@belay/controller';
import { startGuard } from './start';

await runApp('metadata-guard', startGuard);
