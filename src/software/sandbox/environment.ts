export type Environment = Record<string, string | undefined>;

/** Variables that name the folder of a compiler or an interpreter. */
export const TOOLCHAIN_VARIABLES = [
  'VIRTUAL_ENV',
  'CONDA_PREFIX',
  'PYENV_ROOT',
  'GOROOT',
  'GOMODCACHE',
  'RUSTUP_HOME',
  'JAVA_HOME',
  'DOTNET_ROOT',
];

/** A list of what to pass on, because no list of what to hold back knows every secret's name. */
const HARMLESS = [
  /^(?:PATH|HOME|USER|LOGNAME|LANG|LC_[A-Z]+|TZ|TMPDIR|PYENV_VERSION|GOPATH|GOCACHE|CARGO_HOME)$/,
  new RegExp(`^(?:${TOOLCHAIN_VARIABLES.join('|')})$`),
  /^(?:NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE|PIP_CERT)$/,
];

/** The address of a package mirror is harmless when it is no more than a host and a short path. */
const isMirror = (name: string, value = ''): boolean =>
  /^(?:npm_config_registry|(?:PIP|UV)_INDEX_URL|GOPROXY)$/i.test(name) && !/[@?]|\w{16}/.test(value);

export const withoutSecrets = (env: Environment): Environment =>
  Object.fromEntries(
    Object.entries(env).filter(([name, value]) => HARMLESS.some((names) => names.test(name)) || isMirror(name, value)),
  );
