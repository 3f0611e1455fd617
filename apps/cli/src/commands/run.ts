import { pathToFileURL } from 'node:url';
import { APP_NAMES } from '@belay/api';
import { bundleOf } from '@belay/programs';
import { Argument } from 'commander';
import { APPS_DIR } from '../bundles';
import type { BelayCommand } from '../command';

export function addRun(program: BelayCommand): void {
  program
    .command('run')
    .description('run one app in the foreground, with its settings from the BELAY_* variables')
    .addArgument(new Argument('<app>', 'the app').choices(APP_NAMES))
    .kubeconfigFlag()
    .examples({
      'Run the deployer, and log in detail': 'BELAY_LOG_LEVEL=debug belay run deployer --kubeconfig .belay/kubeconfig',
    })
    .action(run);
}

async function run(app: string, { kubeconfig }: { kubeconfig?: string }): Promise<void> {
  if (kubeconfig) process.env.KUBECONFIG = kubeconfig;
  // In this process, so that signals and the exit status are the app's own.
  await import(pathToFileURL(bundleOf(APPS_DIR, app)).href);
}
