apps: { deployer: { enabled: false } }
helmAccount: { create: false }
