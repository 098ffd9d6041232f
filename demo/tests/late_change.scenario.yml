# A late event takes its place in the history, and a bad one never gets there.
steps:
  - land:
      customer_changes:
        - {op: insert, customer_id: 7, country: DE, tier: basic, changed_at: "2025-03-01T08:00:00Z"}
        - {op: update, customer_id: 7, country: FR, tier: plus, changed_at: "2025-03-03T08:00:00Z"}
    run: {select: [customers]}
    expect:
      counts: {customers: 2}

  - land:
      customer_changes:
        - {op: update, customer_id: 7, country: FR, tier: basic, changed_at: "2025-03-02T08:00:00Z"}
        - {op: update, customer_id: 7, country: FR, tier: diamond, changed_at: "2025-03-04T08:00:00Z"}
    run: {select: [customers, customer_changes_quarantine]}
    expect:
      tables:
        customers:
          - {country: DE, tier: basic, __START_AT: 2025-03-01 08:00:00, __END_AT: 2025-03-02 08:00:00}
          - {country: FR, tier: basic, __START_AT: 2025-03-02 08:00:00, __END_AT: 2025-03-03 08:00:00}
          - {country: FR, tier: plus, __START_AT: 2025-03-03 08:00:00, __END_AT: null}
        customer_changes_quarantine:
          - {customer_id: 7, tier: diamond}
      rules:
        customer_changes:
          known_tier: {passed: 1, failed: 1}
