import { styleText } from 'node:util';
import { eventually } from './harness';

const hasColour = process.stdout.isTTY && process.stdout.hasColors();

function print(style: Parameters<typeof styleText>[0], text: string): void {
  console.log(hasColour ? styleText(style, text) : text);
}

export function title(text: string): void {
  print('bold', `\n${text}`);
}

export function say(text: string): void {
  console.log(`  ${text}`);
}

export function show(command: string, output = ''): void {
  print('cyan', `  $ ${command}`);
  if (output) print('dim', output.replace(/^(?=.)/gm, '    '));
}

/** Prints the claim once `holds` has stopped throwing, and fails the demo if it never does. */
export async function check(claim: string, holds: () => void | Promise<void>): Promise<void> {
  await eventually(holds).catch((cause: Error) => {
    throw new Error(`it is not true that ${claim}\n${cause.message}`, { cause });
  });
  print('green', `  ✓ ${claim}`);
}
