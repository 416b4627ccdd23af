"""A searchable Markdown catalog of tables, kept in ~/.pivot. Searching imports no driver and no engine."""
