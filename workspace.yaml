load_from:
  - python_module:
      module_name: dqx_heal.definitions
      attribute: defs
      location_name: dqx_heal
