import { InvalidSettings, type Settings } from '@belay/controller';

const IN_CLUSTER = { host: '', port: 9443 };

/** Where the guard listens, and how the API server gets there. */
export interface Endpoint {
  address: Settings['httpAddress'];
  /** The name or IP address that the API server checks the certificate for. */
  host: string;
  /** What the paths of the webhooks start with. */
  prefix: string;
  isBehindService: boolean;
  clientConfig(path: string): object;
}

type EndpointSettings = Pick<Settings, 'namespace' | 'webhookUrl' | 'webhookService' | 'webhookAddress'>;

export function endpointOf({ namespace, webhookUrl, webhookService, webhookAddress }: EndpointSettings): Endpoint {
  if (webhookUrl) {
    const url = new URL(webhookUrl);
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const prefix = url.pathname.replace(/\/+$/, '');
    if (url.port === '0') throw new InvalidSettings('BELAY_WEBHOOK_URL must have a fixed port, not 0');
    return {
      address: webhookAddress ?? { host, port: Number(url.port || 443) },
      host,
      prefix,
      isBehindService: false,
      clientConfig: (path) => ({ url: url.origin + prefix + path }),
    };
  }
  if (webhookService) {
    const address = webhookAddress ?? IN_CLUSTER;
    return {
      address,
      host: `${webhookService}.${namespace}.svc`,
      prefix: '',
      isBehindService: true,
      clientConfig: (path) => ({ service: { namespace, name: webhookService, port: address.port, path } }),
    };
  }
  throw new InvalidSettings(
    'The API server has no way to reach the guard. In a cluster, set BELAY_WEBHOOK_SERVICE to the name of its ' +
      'Service. Outside one, set BELAY_WEBHOOK_URL, as in https://127.0.0.1:9443.',
  );
}
