import { createInterface } from 'node:readline';

/** Anything but a yes is a no, Ctrl-C and Ctrl-D too. */
export function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise((resolve) => {
    const onClose = (): void => {
      process.stderr.write('\n');
      resolve(false);
    };
    terminal.once('close', onClose);
    terminal.question(`${question} [y/N] `, (answer) => {
      terminal.off('close', onClose).close();
      resolve(/^y(es)?$/i.test(answer.trim()));
    });
  });
}
