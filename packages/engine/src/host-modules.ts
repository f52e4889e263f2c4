// The parts of Node's modules that an isolate may use. The guest makes stubs from these lists,
// and the runner serves nothing that is not on them.

const words = (text: string): string[] => text.trim().split(/\s+/);

const CIPHER = ["update", "final", "setAAD", "setAutoPadding"];

/** Functions whose work is bounded by the size of their arguments. */
export const QUICK_FUNCTIONS = {
  crypto: words(`
    createHash createHmac hash createCipheriv createDecipheriv createSign createVerify createECDH diffieHellman
    createSecretKey createPublicKey createPrivateKey publicEncrypt publicDecrypt privateEncrypt privateDecrypt
    randomUUID timingSafeEqual getHashes getCiphers getCurves getCipherInfo
  `),
  path: ["basename", "dirname", "extname", "format", "isAbsolute", "join", "normalize", "parse", "relative", "resolve"],
  querystring: ["parse", "stringify", "decode", "encode", "escape", "unescape"],
  url: ["parse", "format", "resolve", "domainToASCII", "domainToUnicode"],
  zlib: ["crc32"],
};

/** Functions that Node can run off the main thread, given a callback. */
export const SLOW_FUNCTIONS = {
  crypto: ["pbkdf2", "scrypt", "hkdf", "generateKey", "generateKeyPair", "sign", "verify"],
  zlib: words(`
    gzip gunzip deflate inflate deflateRaw inflateRaw unzip brotliCompress brotliDecompress zstdCompress zstdDecompress
  `),
};

export const SUBTLE_FUNCTIONS = words(`
  digest encrypt decrypt sign verify deriveBits deriveKey generateKey importKey exportKey wrapKey unwrapKey
`);

/** The objects that stay with the host, and their methods. */
export const HOST_OBJECTS = {
  Hash: ["update", "digest", "copy"],
  Hmac: ["update", "digest"],
  Cipheriv: [...CIPHER, "getAuthTag"],
  Decipheriv: [...CIPHER, "setAuthTag"],
  Sign: ["update", "sign"],
  Verify: ["update", "verify"],
  ECDH: ["generateKeys", "computeSecret", "getPublicKey", "getPrivateKey", "setPrivateKey"],
  KeyObject: ["export", "equals"],
  CryptoKey: [],
  TextDecoder: ["decode"],
};

export type HostObjectType = keyof typeof HOST_OBJECTS;

/** What the guest is told about such an object when it is made. None of it ever changes. */
export const HOST_PROPERTIES: Partial<Record<HostObjectType, string[]>> = {
  KeyObject: ["type", "asymmetricKeyType", "asymmetricKeyDetails", "symmetricKeySize"],
  CryptoKey: ["type", "extractable", "algorithm", "usages"],
  TextDecoder: ["encoding"],
};
