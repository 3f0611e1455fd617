import { runApp } from '@belay/controller';
import { startDeployer } from './start';

await runApp('deployer', startDeployer);
