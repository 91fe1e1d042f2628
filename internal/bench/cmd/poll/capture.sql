CREATE TABLE changes (kind text NOT NULL, key bigint NOT NULL);

DO $do$
DECLARE watch record;
BEGIN
  FOR watch IN SELECT * FROM (VALUES
    ('products', 'id', 'product'), ('variants', 'product_id', 'product'), ('product_tags', 'product_id', 'product'),
    ('categories', 'id', 'category'), ('tags', 'id', 'tag')) w (tab, col, kind)
  LOOP
    EXECUTE format($sql$
      CREATE FUNCTION note_%1$s() RETURNS trigger LANGUAGE plpgsql AS $body$
      BEGIN
        INSERT INTO changes VALUES (%3$L, coalesce(NEW.%2$I, OLD.%2$I));
        IF NEW.%2$I <> OLD.%2$I THEN
          INSERT INTO changes VALUES (%3$L, OLD.%2$I);
        END IF;
        RETURN NULL;
      END $body$;
      CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON %1$I FOR EACH ROW EXECUTE FUNCTION note_%1$s()
    $sql$, watch.tab, watch.col, watch.kind);
  END LOOP;
END $do$;
