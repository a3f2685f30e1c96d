// A shop whose cache has all three troubles.

const ids = (count) => Array.from({ length: count }, (_, id) => id);
const below = (count) => Math.floor(Math.random() * count);
const zipf = (count) => Math.floor(count ** Math.random());
const ttl = (value) => ({ expiration: { type: 'EX', value } });

export async function stock(client) {
  await Promise.all(ids(6000).map((id) => client.set(`shop:price:${id}`, '19.90', ttl(1500))));
  await Promise.all(ids(12000).map((id) => client.set(`shop:product:${id}`, 'p'.repeat(400), ttl(600 + below(3600)))));
  await Promise.all(ids(4000).map((id) => client.hSet(`user:${id}:cart`, { item: 'private-value', count: 2 })));
  await Promise.all(ids(8000).map((id) => client.set(`auth:session:${id}`, 's'.repeat(90), ttl(200 + below(1800)))));
  await client.zAdd('shop:ranking:weekly', ids(20000).map((id) => ({ score: id, value: `product-${id}` })));
}

/** One moment's requests. */
export function browse(client, visitors) {
  const visit = () => [
    client.get(`shop:product:${zipf(12000)}`),
    client.get(`shop:price:${zipf(6000)}`),
    client.get(`auth:session:${below(8000)}`),
    client.get('shop:home:banner'),
    Math.random() < 0.5 ? client.get(`shop:coupon:${below(1e9)}`) : client.hGetAll(`user:${below(4000)}:cart`),
  ];
  return Promise.all(ids(visitors).flatMap(visit));
}
