import { runApp } from '@belay/controller';
import { startCatalog } from './start';

await runApp('catalog', startCatalog);
