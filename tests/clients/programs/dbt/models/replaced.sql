{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='id') }}
SELECT * FROM {{ ref('known') }} {% if is_incremental() %} WHERE id <> 2 {% endif %}
