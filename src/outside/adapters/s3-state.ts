/** A state of the `s3` backend. A probe reads the head of the object. */
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import aws4 from "aws4";
import { messageOf, UserError } from "../../base/errors.ts";
import { HttpClient } from "../../base/http/client.ts";
import { textAt } from "../../provider/values.ts";
import { type Adapter, oneByOne, type Site, type SourceOf } from "../adapter.ts";
import { HEAD_BYTES, isWhatWasRead, type StateSaw, versionInText } from "./state-text.ts";

type S3Object = SourceOf<"s3-state">;

export const s3State: Adapter<S3Object> = {
  variables: /^AWS_/,
  connect(given, site) {
    const { env, directory } = site;
    const credentials = credentialsOf(given, site);
    const region = textAt(given, "region") ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION);
    if (!region) throw new UserError("the bucket's region is not known here: set AWS_REGION");
    const endpoint = endpointOf(textAt(given, "s3_endpoint"), region);
    const bundle = textAt(given, "custom_ca_bundle") ?? env.AWS_CA_BUNDLE;
    const tls = {
      ca: bundle ? readFileSync(resolve(directory, bundle), "utf8") : undefined,
      insecure: given.insecure === true,
    };
    const client = new HttpClient(env, { keepAlive: true });

    const read = async (object: S3Object, signal: AbortSignal, whole = false): Promise<string | undefined> => {
      const url = urlOf(endpoint, object, given.use_path_style === true);
      const request = { service: "s3", region, host: url.host, path: url.pathname };
      const headers = { ...aws4.sign(request, credentials).headers, ...(!whole && { range: `bytes=0-${HEAD_BYTES}` }) };
      const [status, body] = await client
        .send(url, { headers, tls, signal, repeatable: true })
        .then(async (answer) => [answer.statusCode, await text(answer)] as const)
        .catch((cause: unknown) => {
          throw new UserError(`cannot reach S3 at ${endpoint.origin}: ${messageOf(cause)}`, { cause });
        });
      if (status === 200 || status === 206) return body;
      const code = /<Code>(\w+)</.exec(body)?.[1];
      // An empty object has no such range.
      if (code === "NoSuchKey" || status === 416) return undefined;
      throw new UserError(`S3 answered with ${code ?? status}`);
    };
    return {
      address: endpoint.origin,
      versionsOf: (objects, signal) => oneByOne(objects, async (object) => versionInText(await read(object, signal))),
      confirms: async (object, saw: StateSaw, signal) =>
        isWhatWasRead(await read(object, signal, "outputs" in saw), saw),
      close: async () => client.close(),
    };
  },
};

/** Keys alone. A profile, a role or a metadata service takes the AWS SDK, and often a process or a sign-in. */
function credentialsOf(given: Record<string, unknown>, { env, complete }: Site): aws4.Credentials {
  const [accessKeyId, secretAccessKey, sessionToken] = given.access_key
    ? ["access_key", "secret_key", "token"].map((name) => textAt(given, name))
    : [env.AWS_ACCESS_KEY_ID, env.AWS_SECRET_ACCESS_KEY, env.AWS_SESSION_TOKEN];
  if (!complete) throw new UserError("some of its backend's settings are not known here");
  if (accessKeyId && secretAccessKey && (given.access_key || !given.profile))
    return { accessKeyId, secretAccessKey, sessionToken: sessionToken || undefined };
  throw new UserError("a probe of S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a backend with no profile");
}

function endpointOf(custom: string | undefined, region: string): URL {
  const address = custom || `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  const url = address.includes("://") ? address : `https://${address}`;
  if (!URL.canParse(url)) throw new UserError("the backend's endpoint is not a valid URL");
  return new URL(url);
}

/** As for the SDK, a bucket is part of the host's name only if it can be, and a certificate would cover it. */
function urlOf(endpoint: URL, { bucket, key }: S3Object, pathStyle: boolean): URL {
  const inPath = pathStyle || !/^[a-z\d-]+$/.test(bucket) || /^[\d.]+$|^\[/.test(endpoint.hostname);
  const path = [...(inPath ? [bucket] : []), ...key.split("/")].map(encodeURIComponent).join("/");
  const host = inPath ? endpoint.host : `${bucket}.${endpoint.host}`;
  return new URL(`${endpoint.protocol}//${host}${endpoint.pathname.replace(/\/$/, "")}/${path}`);
}
