import { APP_NAMES } from '@belay/api';
import { bundleOf } from '@belay/programs';
import { Argument } from 'commander';
import { APPS_DIR, runBundles } from '../bundles';
import type { BelayCommand } from '../command';

export function addRun(program: BelayCommand): void {
  program
    .command('run')
    .description('run apps in one process in the foreground, with settings from the BELAY_* variables')
    .addArgument(new Argument('<app...>', 'the apps').choices([...APP_NAMES, 'all']))
    .kubeconfigFlag()
    .examples({
      'Run the deployer, and log in detail': 'BELAY_LOG_LEVEL=debug belay run deployer --kubeconfig .belay/kubeconfig',
      'Deploy, with no webhook': 'belay run ownership deployer finalizer plunger --kubeconfig .belay/kubeconfig',
    })
    .action(run);
}

async function run(apps: string[], { kubeconfig }: { kubeconfig?: string }): Promise<void> {
  if (kubeconfig) process.env.KUBECONFIG = kubeconfig;
  // This says how to build a bundle that is missing.
  for (const app of apps) bundleOf(APPS_DIR, app);
  await runBundles(apps);
}
