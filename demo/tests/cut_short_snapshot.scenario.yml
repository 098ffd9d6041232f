# An export that was cut short is refused, where it would have deleted most of the products.
steps:
  - land:
      products_on_sale:
        file: products_2025-03-01.csv
        text: |
          sku,name,price
          JAR,Jar,6.00
          MUG,Mug,8.00
          TEA,Tea,4.50
    run: {select: [products_on_sale]}
    expect:
      counts: {products_on_sale: 3}

  - land:
      products_on_sale:
        file: products_2025-03-02.csv
        text: |
          sku,name,price
          JAR,Jar,6.00
    run: {select: [products_on_sale]}
    expect:
      failure: max_delete_percent
      tables:
        products_on_sale: [{sku: JAR}, {sku: MUG}, {sku: TEA}]
