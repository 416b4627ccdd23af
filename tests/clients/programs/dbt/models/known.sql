SELECT id, city, km FROM {{ source('raw', 'trips') }} WHERE city IS NOT NULL
