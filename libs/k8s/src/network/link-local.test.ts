import type { LookupOptions } from 'node:dns';
import { isIP } from 'node:net';
import { describe, expect, it } from 'vitest';
import { AddressGuard, AddressRefused } from './address-guard';
import { isLinkLocal } from './link-local';

// Nothing here opens a socket or asks DNS.

describe('the rule for link-local addresses', () => {
  it.each([
    '169.254.0.0',
    '169.254.169.254',
    '169.254.255.255',
    'fe80::1',
    'FEBF:ffff::1',
    'fe80::1%eth0',
    '::ffff:169.254.169.254',
    '0:0:0:0:0:ffff:a9fe:a9fe',
    '::169.254.169.254',
    '::ffff:0:a9fe:a9fe',
    '64:ff9b::a9fe:a9fe',
    '64:ff9b:1::100.100.100.200',
    '2002:a9fe:a9fe::1',
    'fd00:ec2::254',
    'fd00:ec2::23',
    'fd20:ce::254',
    '168.63.129.16',
    '100.100.100.200',
    '192.0.0.192',
    'fd00:c1::a9fe:a9fe',
    'fd00:a9fe:a9fe::1',
    'fd00:42::42',
    'Metadata.Google.Internal.',
    'instance-data.eu-west-1.compute.internal',
  ])('refuses %s', (host) => expect(isLinkLocal(host)).toBe(true));

  it.each([
    '169.253.255.255',
    '169.255.0.0',
    '10.96.0.1',
    '127.0.0.1',
    '100.100.100.201',
    '::',
    '::1',
    'fec0::1',
    'fd00::1',
    '2001:db8::a9fe:a9fe',
    '64:ff9b::192.0.2.1',
    'charts.example.com',
    'metadata.google.internal.example.com',
  ])('allows %s', (host) => expect(isLinkLocal(host)).toBe(false));
});

describe('the guard', () => {
  const records: Record<string, string[]> = {
    'public.test': ['192.0.2.1', '2001:db8::1'],
    'mixed.test': ['192.0.2.1', '169.254.0.7'],
  };
  const guard = new AddressGuard({
    resolve: (name) => {
      const found = records[name]?.map((address) => ({ address, family: isIP(address) }));
      return found ? Promise.resolve(found) : Promise.reject(new Error('ENOTFOUND'));
    },
  });
  const lookup = (name: string, options: LookupOptions = {}): Promise<unknown[]> =>
    new Promise((resolve) => guard.lookup(name, options, (...answer) => resolve(answer)));

  it.each(['169.254.0.7', '2851995655', '0xa9.0376.7', '[::ffff:169.254.0.7]', '169.254.0.7.'])(
    'refuses the literal %s, directly and behind a proxy',
    async (host) => {
      const url = new URL(`https://${host}:8443/`);
      expect(() => guard.checkLiteral(url)).toThrow(AddressRefused);
      await expect(guard.checkBehindProxy(url)).rejects.toThrow(AddressRefused);
    },
  );

  it('gives a socket the addresses that it checked, in the form that was asked for', async () => {
    expect(await lookup('public.test')).toEqual([null, '192.0.2.1', 4]);
    expect((await lookup('public.test', { all: true }))[1]).toHaveLength(2);
    expect((await lookup('unknown.test'))[0]).toEqual(new Error('ENOTFOUND'));
  });

  it('refuses a name of which one address is link-local, and does not tell the address', async () => {
    expect(await lookup('mixed.test')).toEqual([new AddressRefused('mixed.test'), []]);
    await expect(guard.checkBehindProxy(new URL('https://mixed.test'))).rejects.toThrow(/^mixed\.test is a link-local/);
  });

  it.each(['public.test', 'unknown.test'])('leaves %s to the proxy', async (name) => {
    await expect(guard.checkBehindProxy(new URL(`https://${name}`))).resolves.toBeUndefined();
  });
});
