import { describe, expect, it } from 'vitest';
import { proxyFor } from './proxy';

const PROXY = 'http://proxy.test:3128/';
const inPod = (host: string) => ({ KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: '443' });

describe('the proxy for a URL', () => {
  it.each([
    ['https://a.test', { HTTPS_PROXY: PROXY }, PROXY],
    ['https://a.test', { https_proxy: PROXY }, PROXY],
    ['https://a.test', { HTTPS_PROXY: PROXY, https_proxy: 'other.test' }, PROXY],
    ['https://a.test', { HTTPS_PROXY: '', https_proxy: PROXY }, PROXY],
    ['https://a.test', { HTTP_PROXY: PROXY, ALL_PROXY: PROXY }, undefined],
    ['http://a.test', { HTTP_PROXY: PROXY }, PROXY],
    ['http://a.test', { HTTPS_PROXY: PROXY }, undefined],
    ['https://a.test', { HTTPS_PROXY: 'proxy.test:3128' }, PROXY],
    ['https://a.test', { HTTPS_PROXY: '192.0.2.1:3128' }, 'http://192.0.2.1:3128/'],
    ['https://a.test', { HTTPS_PROXY: 'me:secret@proxy.test' }, 'http://me:secret@proxy.test/'],
    ['https://a.test', { HTTPS_PROXY: 'https://proxy.test' }, 'https://proxy.test/'],
    ['https://a.test', { HTTPS_PROXY: 'socks5://proxy.test:1080' }, 'socks5://proxy.test:1080'],
    ['https://a.test', { HTTPS_PROXY: 'not a proxy' }, undefined],
    ['https://a.test', { HTTPS_PROXY: PROXY, no_proxy: 'a.test' }, undefined],
    ['https://192.0.2.1', { HTTPS_PROXY: PROXY, ...inPod('192.0.2.1') }, undefined],
    ['https://[2001:db8::1]', { HTTPS_PROXY: PROXY, NO_PROXY: 'a.test', ...inPod('2001:db8::1') }, undefined],
    ['https://192.0.2.1:6443', { HTTPS_PROXY: PROXY, ...inPod('192.0.2.1') }, PROXY],
    ['https://localhost:6443', { HTTPS_PROXY: PROXY }, undefined],
    ['https://127.8.0.1', { HTTPS_PROXY: PROXY }, undefined],
    ['https://[::1]', { HTTPS_PROXY: PROXY }, undefined],
    ['https://[::ffff:127.0.0.1]', { HTTPS_PROXY: PROXY }, undefined],
    ['https://a.localhost', { HTTPS_PROXY: PROXY }, PROXY],
  ])('%s with %j is %s', (url, env, expected) => {
    expect(proxyFor(new URL(url), env)?.href).toBe(expected);
  });

  it.each([
    ['*', 'a.test', true],
    ['b.test, * ', '192.0.2.1', true],
    [',, ,', 'a.test', false],
    ['a.test', 'a.test', true],
    ['a.test', 'www.a.test', true],
    ['a.test', 'data.test', false],
    [' b.test , A.Test ', 'a.TEST', true],
    ['b.test a.test', 'a.test', false],
    ['.a.test', 'a.test', false],
    ['.a.test', 'www.a.test', true],
    ['*.a.test', 'a.test', false],
    ['*.a.test', 'www.a.test', true],
    ['*a.test', 'data.test', false],
    ['a.test:443', 'a.test', true],
    ['a.test:443', 'a.test:6443', false],
    ['a.test:', 'a.test:6443', true],
    [':443', 'a.test', false],
    ['bücher.test', 'www.xn--bcher-kva.test', true],
    ['.bücher.test', 'www.bücher.test', true],
    ['192.0.2.1', '192.0.2.1:6443', true],
    ['192.0.2.1:443', '192.0.2.1:6443', false],
    ['192.0.2.1', '[::ffff:192.0.2.1]', true],
    ['2.1', '192.0.2.1', false],
    ['10.96.0.0/12', '10.111.255.255', true],
    ['10.96.0.0/12', '10.112.0.0', false],
    ['10.1.2.3/8', '10.9.9.9', true],
    ['10.0.0.0/33', '10.0.0.0', false],
    ['0.0.0.0/0', 'a.test', false],
    ['0.0.0.0/0', '[2001:db8::1]', false],
    ['::/0', '192.0.2.1', false],
    ['::ffff:10.0.0.0/104', '10.1.2.3', true],
    ['2001:DB8::/32', '[2001:db8:1::1]', true],
    ['2001:db8:0::1', '[2001:db8::1]:6443', true],
    ['[2001:db8::1]:443', '[2001:db8::1]', true],
    ['[2001:db8::1]:443', '[2001:db8::1]:6443', false],
    ['[2001:db8::1]', '[2001:db8::1]', false],
  ])('with NO_PROXY=%j, that %s is dialled directly is %s', (NO_PROXY, host, direct) => {
    expect(proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: PROXY, NO_PROXY })?.href).toBe(
      direct ? undefined : PROXY,
    );
  });
});
