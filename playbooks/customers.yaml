playbooks:
  # The ISO code of the United Kingdom is GB, which no transform can know.
  - rule_name: country_code
    priority: 10
    strategy: standardize_value
    params: {column: country, mapping: {U.K.: GB}}
