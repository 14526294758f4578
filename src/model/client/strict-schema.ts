import type { JsonSchema } from '../../runtime/api/model.ts';

const NOT_STRICT = ['oneOf', 'allOf', 'not', 'prefixItems', 'patternProperties', 'propertyNames'];
const TYPED = ['type', 'anyOf', '$ref', 'enum', 'const'];

/**
 * The schema as OpenAI's strict mode wants it, with every object closed. There is none if that would change what the
 * schema means: an optional field, a record, or a root that is not an object.
 */
export function strictSchema(schema: JsonSchema): JsonSchema | undefined {
  let possible = schema.type === 'object';

  const closeEach = (nodes: object): object =>
    Object.fromEntries(Object.entries(nodes).map(([name, node]) => [name, close(node)]));

  const close = (node: JsonSchema): JsonSchema => {
    const { type, properties = {}, required, additionalProperties, items, anyOf, $defs } = node;
    const listed = new Set(Array.isArray(required) ? required : []);
    const isOpen = additionalProperties || Object.keys(Object(properties)).some((name) => !listed.has(name));
    if (isOpen || NOT_STRICT.some((word) => node[word]) || !TYPED.some((word) => word in Object(node)))
      possible = false;
    return {
      ...node,
      ...(type === 'object' && { properties: closeEach(Object(properties)), additionalProperties: false }),
      ...(items !== undefined && { items: close(Object(items)) }),
      ...(Array.isArray(anyOf) && { anyOf: anyOf.map(close) }),
      ...($defs !== undefined && { $defs: closeEach(Object($defs)) }),
    };
  };

  const closed = close(schema);
  return possible ? closed : undefined;
}
