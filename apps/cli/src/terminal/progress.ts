import { note } from './output';
import { screenOf, wrap } from './screen';

const QUIET = 1000;
const CLEAR_LINE = '\r\x1b[K';

/**
 * Says on stderr what is being waited for, once that has taken a second. On a terminal it is one line that counts the
 * seconds and is wiped at the end, so `work` must print nothing. Elsewhere it is said once, and only if `logged`.
 */
export async function withProgress<T>(label: string, work: () => Promise<T>, { logged = false } = {}): Promise<T> {
  const { stderr } = process;
  const canRedraw = stderr.isTTY && process.env.TERM !== 'dumb';
  let seconds = 0;
  const ticker = setInterval(() => {
    seconds++;
    if (canRedraw) {
      const screen = screenOf(stderr);
      const [line = ''] = wrap(screen, { text: `${label} (${seconds}s)`, tone: 'faint' }, screen.columns - 1);
      stderr.write(CLEAR_LINE + line);
    } else if (logged && seconds === 1) note(`${label}.`);
  }, QUIET);
  try {
    return await work();
  } finally {
    clearInterval(ticker);
    if (canRedraw && seconds > 0) stderr.write(CLEAR_LINE);
  }
}
