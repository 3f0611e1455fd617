import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isatty } from 'node:tty';
import { parse } from 'yaml';
import * as z from 'zod';
import { abortable } from '../abort';
import { systemClock } from '../clock';
import { withDeadline } from '../deadline';
import type { UserConfig } from './kubeconfig';

/** For a plugin that nobody attends. */
const TIMEOUT = 120_000;
const RENEW_EARLY = 10_000;
const MAX_STDERR = 500;

type Exec = NonNullable<UserConfig['exec']>;

export interface PluginOptions {
  /** A person sees this process's stderr, and may answer on its stdin. */
  attended: boolean;
  /** Ends the plugin. */
  signal: AbortSignal;
}

interface PluginCredential {
  authorization?: string;
  cert?: string;
  key?: string;
  expires: number;
}

const execCredentialSchema = z.object({
  apiVersion: z.string().optional(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

/** Runs a plugin as client-go does. A credential with no expiry is good until the server refuses it. */
export async function fromExecPlugin(
  exec: Exec,
  cluster: object | undefined,
  { attended, signal }: PluginOptions,
): Promise<PluginCredential> {
  const { apiVersion, command, interactiveMode } = exec;
  const interactive = interactiveMode !== 'Never' && attended && isatty(0);
  if (interactiveMode === 'Always' && !interactive) {
    throw new Error(`${command} has the interactiveMode Always, but standard input is not a terminal.`);
  }
  const info = { apiVersion, kind: 'ExecCredential', spec: { interactive, cluster } };
  const work = (ending: AbortSignal): Promise<string> => run(exec, info, { attended, signal: ending });
  const error = (): Error => new Error(`${command} did not end within ${TIMEOUT / 1000}s.`);
  const output = await (attended
    ? work(signal)
    : withDeadline({ clock: systemClock, after: TIMEOUT, error, signal }, work));
  return toCredential(exec, output, Date.now());
}

async function run(
  { command, args = [], env = [], installHint }: Exec,
  info: { spec: { interactive: boolean } },
  { attended, signal }: PluginOptions,
): Promise<string> {
  signal.throwIfAborted();
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const plugin = spawn(command, args, {
    env: { ...process.env, ...variables, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    // An app's stderr is its log, which a plugin's text would break.
    stdio: [info.spec.interactive ? 'inherit' : 'ignore', 'pipe', attended ? 'inherit' : 'pipe'],
  });
  let [stdout, stderr] = ['', ''];
  plugin.stdout?.setEncoding('utf8').on('data', (text: string) => (stdout += text));
  plugin.stderr?.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-MAX_STDERR)));
  try {
    await abortable(once(plugin, 'close'), signal);
  } catch (error) {
    // A child of the plugin could keep these pipes, and with them this process, alive.
    plugin.stdout?.destroy();
    plugin.stderr?.destroy();
    plugin.kill();
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    const hint = installHint?.trim() ?? 'Install it, or correct the command in the kubeconfig.';
    throw new Error(`the credential plugin ${command} was not found. ${hint}`, { cause: error });
  }
  if (plugin.exitCode === 0) return stdout;
  // The arguments are not quoted, because they may hold a secret.
  const ending = plugin.signalCode ?? `exit status ${plugin.exitCode}`;
  throw new Error(`${command} failed${stderr.trim() ? `: ${stderr.trim()}` : ` with ${ending}.`}`);
}

function toCredential({ command, apiVersion }: Exec, output: string, now: number): PluginCredential {
  const printed = execCredentialSchema.safeParse(parseOrNothing(output)).data;
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = printed?.status ?? {};
  if (!token && !cert && !key) throw new Error(`${command} printed no ExecCredential.`);
  if ((printed?.apiVersion ?? apiVersion) !== apiVersion) {
    throw new Error(`${command} printed an ExecCredential of another apiVersion than the kubeconfig's, ${apiVersion}.`);
  }
  if (!cert !== !key) throw new Error(`${command} printed only one of clientCertificateData and clientKeyData.`);
  const expires = expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity;
  return {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(cert && key && { cert, key }),
    // A plugin with a cache prints the same credential to its last second, and must not run for each request then.
    expires: expires - now > RENEW_EARLY ? expires - RENEW_EARLY : expires,
  };
}

/** client-go reads YAML as well as JSON. The parser's errors would quote the credential. */
function parseOrNothing(output: string): unknown {
  try {
    return parse(output, { logLevel: 'error' });
  } catch {
    return undefined;
  }
}
