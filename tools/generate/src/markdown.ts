export function table(header: string[], body: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [header, header.map(() => '---'), ...body].map(line).join('\n');
}

export function code(text: string): string {
  return `\`${text}\``;
}
