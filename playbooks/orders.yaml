playbooks:
  # The web shop's smoke tests leave orders behind.
  - rule_name: status_allowed
    priority: 10
    where: status = 'test'
    strategy: reject_rows
    params: {reason: placed by the web shop's smoke test}
  # The old till says "done".
  - rule_name: status_allowed
    priority: 20
    strategy: standardize_value
    params: {column: status, mapping: {done: delivered}}
  # An order that changes during the export is sent twice.
  - rule_name: order_unique
    priority: 30
    strategy: dedupe_keep_latest
    params: {partition_by: [order_id], order_by: updated_at}
