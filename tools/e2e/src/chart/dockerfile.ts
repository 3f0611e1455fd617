import { readFileSync } from 'node:fs';
import { ROOT } from './render';

export interface Instruction {
  /** The name after `AS`. The last stage has none. */
  stage: string | undefined;
  word: string;
  text: string;
}

export function readDockerfile(): Instruction[] {
  const lines = readFileSync(`${ROOT}deploy/Dockerfile`, 'utf8').replaceAll('\\\n', '').split('\n');
  let stage: string | undefined;
  return lines.flatMap((line) => {
    const [, word, text] = /^([A-Z]+) (.*)$/.exec(line) ?? [];
    if (!word || !text) return [];
    if (word === 'FROM') stage = / AS (\S+)$/.exec(text)?.[1];
    return [{ stage, word, text }];
  });
}
