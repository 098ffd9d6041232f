# Written by `sdp-meta bundle`. To change a setting, override it under a target in databricks.yml.
resources:
  pipelines:
    sales_pipeline:
      name: ${bundle.name} sales (${bundle.target})
      catalog: ${var.catalog}
      schema: ${resources.schemas.schema.name}
      serverless: true
      root_path: ../demo
      libraries:
        - file:
            path: ./pipeline.py
      environment:
        dependencies:
          - ../dist/*.whl
      configuration:
        spark.sql.ansi.enabled: 'true'
        bronze.dataflowspecTable: '`${var.catalog}`.`${resources.schemas.schema.name}`.bronze_dataflowspec_sales'
        bronze.group: sales
        silver.dataflowspecTable: '`${var.catalog}`.`${resources.schemas.schema.name}`.silver_dataflowspec_sales'
        silver.group: sales
      event_log:
        catalog: ${var.catalog}
        schema: ${resources.schemas.schema.name}
        name: event_log_sales
      cascade_on_destroy: false
  jobs:
    sales_job:
      name: ${bundle.name} sales (${bundle.target})
      max_concurrent_runs: 1
      environments:
        - environment_key: tasks
          spec:
            environment_version: '5'
            dependencies:
              - ../dist/*.whl
      tasks:
        - task_key: migrate
          environment_key: tasks
          python_wheel_task:
            package_name: sdp_meta
            entry_point: migrate
            parameters:
              - --migrations-dir=${workspace.file_path}/demo/migrations
              - --catalog=${var.catalog}
              - --schema=${resources.schemas.schema.name}
          disable_auto_optimization: true
        - task_key: onboard
          depends_on:
            - task_key: migrate
          environment_key: tasks
          python_wheel_task:
            package_name: sdp_meta
            entry_point: onboard
            parameters:
              - --file=${workspace.file_path}/demo/onboarding.yml
              - --group=sales
              - --env=${bundle.target}
              - --database=`${var.catalog}`.`${resources.schemas.schema.name}`
              - --bronze-table=bronze_dataflowspec_sales
              - --silver-table=silver_dataflowspec_sales
              - --var=bronze_schema=${resources.schemas.bronze_schema.name}
              - --var=catalog=${var.catalog}
              - --var=landing=${resources.volumes.landing.volume_path}
              - --var=schema=${resources.schemas.schema.name}
              - --var=silver_schema=${resources.schemas.silver_schema.name}
        - task_key: stage
          depends_on:
            - task_key: migrate
          environment_key: tasks
          python_wheel_task:
            package_name: sdp_meta
            entry_point: stage
            parameters:
              - --source=${var.sample_data}
              - --destination=${resources.volumes.landing.volume_path}
        - task_key: pipeline
          depends_on:
            - task_key: onboard
            - task_key: stage
          pipeline_task:
            pipeline_id: ${resources.pipelines.sales_pipeline.id}
targets:
  prod:
    resources:
      pipelines:
        sales_pipeline:
          lifecycle:
            prevent_destroy: true
      jobs:
        sales_job:
          schedule:
            quartz_cron_expression: ${var.schedule}
            timezone_id: ${var.timezone}
          email_notifications:
            on_failure: ${var.failure_emails}
          timeout_seconds: ${var.timeout_seconds}
