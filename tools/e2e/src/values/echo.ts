import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import type { HelmVersion } from '../harness/cluster';
import type { PackagedChart } from '../harness/charts';

/** Shows the values as JSON, and as Go prints them, which also tells a float from an integer. */
export const ECHO = {
  'templates/echo.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-echo"}
data:
  json: "{{ toJson .Values | b64enc }}"
  printed: "{{ print .Values | sha256sum }}"
`,
};

export interface Echo {
  json: string;
  printed: string;
}

export function readEcho({ json = '', printed = '' }: Partial<Echo>): Echo {
  return { json: Buffer.from(json, 'base64').toString(), printed };
}

/** What the helm CLI renders for a chart with `ECHO`, given each content as a file after its flag. */
export async function helmTemplate(
  { dir, helm, chart }: { dir: string; helm: HelmVersion; chart: PackagedChart },
  files: [flag: string, content: string | Buffer][],
): Promise<Echo> {
  const home = mkdtempSync(join(dir, 'template-'));
  const write = (name: string, content: string | Buffer): string => {
    writeFileSync(join(home, name), content, { mode: 0o600 });
    return join(home, name);
  };
  const program = `helm${helm}` as const;
  const args = [
    ...['template', write('chart.tgz', chart.archive), `--kubeconfig=${write('kubeconfig', '')}`],
    ...files.map(([flag, content], index) => `${flag}=${write(`file-${index}`, content)}`),
  ];
  const { stdout } = await execa((await ensurePrograms([program]))[program], args, {
    env: { HOME: home },
    extendEnv: false,
  });
  return readEcho({ json: /json: "(.*)"/.exec(stdout)?.[1], printed: /printed: "(.*)"/.exec(stdout)?.[1] });
}
