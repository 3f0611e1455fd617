import { parseAddress, within, type Address } from './address';

const isListed = within(
  '169.254.0.0/16',
  'fe80::/10',
  // These clouds serve a node's metadata or credentials outside the link-local ranges as well.
  'fd00:ec2::/64', // AWS
  'fd20:ce::254/128', // Google Cloud
  '168.63.129.16/32', // Azure
  '100.100.100.200/32', // Alibaba Cloud
  '192.0.0.192/32', // Oracle Cloud
  'fd00:c1::a9fe:a9fe/128', // Oracle Cloud
  'fd00:a9fe:a9fe::1/128', // Akamai
  'fd00:42::42/128', // Scaleway
);

/** IPv4-compatible and translated addresses, and those of NAT64, end in the IPv4 address that they lead to. */
const endsInIpv4 = within('::/96', '::ffff:0:0:0/96', '64:ff9b::/96', '64:ff9b:1::/48');
const is6to4 = within('2002::/16');

/** A proxy in a cloud resolves these names even if this process cannot. */
const METADATA_NAMES = /^(metadata\.google\.internal|metadata\.goog|instance-data(\.[\w.-]+\.internal)?)\.?$/i;

/** Whether a host is a link-local address, or another at which a cloud hands out a node's credentials. */
export function isLinkLocal(host: string): boolean {
  const address = parseAddress(host);
  return address ? isListed(address) || isListed(embeddedIpv4(address)) : METADATA_NAMES.test(host);
}

function embeddedIpv4(address: Address): Address {
  if (endsInIpv4(address)) return { bits: 32, value: BigInt.asUintN(32, address.value) };
  if (is6to4(address)) return { bits: 32, value: BigInt.asUintN(32, address.value >> 80n) };
  return address;
}
