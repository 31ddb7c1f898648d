playbooks: playbooks
# To let a model propose fixes for what playbooks and probes leave:
# agent: {base_url: "https://api.openai.com/v1", model: MODEL, api_key_env: OPENAI_API_KEY}
datasets:
  customers: # Silver takes every row, and the gate protects Gold
    source: data/customers.csv
    rename: {Customer No: customer_id}
    key: [customer_id]
    checks: checks.yaml
    sensitive: [email]
    gate_before: gold
  orders: # the gate protects Silver, and Gold is rebuilt from it
    source: data/orders
    schema: >-
      order_id INT, customer_id STRING, sku STRING, category STRING, quantity INT,
      price_eur DECIMAL(8,2), status STRING, ordered_on DATE, updated_at TIMESTAMP
    key: [order_id]
    sequence_by: updated_at
    checks: checks.yaml
    references: {customers: customers}
    alerts: {max_rate: 0.25}
    gold:
      sql: SELECT ordered_on, category, sum(quantity * price_eur) AS revenue_eur FROM {silver} GROUP BY ALL
