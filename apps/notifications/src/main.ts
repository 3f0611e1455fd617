import { runApp } from '@belay/controller';
import { startNotifications } from './start';

await runApp('notifications', startNotifications);
