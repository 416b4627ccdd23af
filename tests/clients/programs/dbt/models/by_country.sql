{{ config(materialized='table', indexes=[{'columns': ['country']}]) }}
SELECT country, sum(km) AS km FROM {{ ref('known') }} JOIN {{ ref('cities') }} USING (city) GROUP BY country
