customers:
  - name: country_code
    check: {function: regex_match, arguments: {column: country, regex: '^[A-Z]{2}$'}}
  - name: email_format
    check: {function: regex_match, arguments: {column: email, regex: '^\S+@\S+\.\w+$'}}
orders:
  - name: order_unique
    check: {function: is_unique, arguments: {columns: [order_id]}}
  - name: customer_exists
    check:
      function: foreign_key
      arguments: {columns: [customer_id], ref_columns: [customer_id], ref_df_name: customers}
  - name: status_allowed
    check:
      function: is_in_list
      arguments: {column: status, allowed: ["'placed'", "'shipped'", "'delivered'", "'cancelled'"]}
  - name: category_present
    check: {function: is_not_null, arguments: {column: category}}
  - name: category_known
    check:
      function: is_in_list
      arguments: {column: category, allowed: ["'coffee'", "'tea'", "'tableware'", "'equipment'"]}
  - name: quantity_plausible
    check: {function: is_in_exclusive_range, arguments: {col_name: quantity, min_val: 0, max_val: 1000}}
  - name: large_order
    criticality: warn
    check: {function: sql_expression, arguments: {expression: quantity * price_eur < 1400}}
