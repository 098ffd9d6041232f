# The customers' change feed, through a Kafka topic. The group `publish` stands in for the system that sends it.
# A broker that wants a login takes kafka.* options, in both places where the topic is named.
defaults:
  bronze_catalog: "{catalog}"
  bronze_database: "{bronze_schema}"
  bronze_table_properties: {pipelines.reset.allowed: "false"}
  silver_catalog: "{catalog}"
  silver_database: "{silver_schema}"
  silver_table_properties: {pipelines.reset.allowed: "false"}

flows:
  - data_flow_id: publish
    data_flow_group: publish
    source_format: cloudFiles
    source_details: {source_path: "{landing}/customers", source_schema: value STRING}
    bronze_reader_options: {cloudFiles.format: text}
    bronze_table: published_messages
    bronze_sinks:
      - name: customer_topic
        format: kafka
        select_exp: [value]
        options:
          kafka.bootstrap.servers: "{kafka_source_broker}"
          topic: "{kafka_source_topic}"

  - data_flow_id: customers
    data_flow_group: subscribe
    source_format: kafka
    source_details:
      kafka.bootstrap.servers: "{kafka_source_broker}"
      subscribe: "{kafka_source_topic}"
      source_schema: customer_id INT, label STRING, country STRING, tier STRING, changed_at STRING, op STRING
    bronze_reader_options: {startingOffsets: earliest}
    bronze_table: customer_messages
    bronze_data_quality_expectations:
      expect_or_drop:
        has_id: parsed_records.customer_id IS NOT NULL
        known_tier: parsed_records.op = 'delete' OR parsed_records.tier IN ('basic', 'plus', 'premium')
        readable: try_cast(parsed_records.changed_at AS TIMESTAMP) IS NOT NULL
    silver_table: customers
    silver_transformation:
      select_exp:
        - parsed_records.customer_id
        - parsed_records.label
        - parsed_records.country
        - parsed_records.tier
        - CAST(parsed_records.changed_at AS TIMESTAMP) AS changed_at
        - parsed_records.op
    silver_cdc_apply_changes:
      keys: [customer_id]
      sequence_by: changed_at
      scd_type: 2
      apply_as_deletes: op = 'delete'
      except_column_list: [op, changed_at]
